FROM python:3.12-slim
WORKDIR /episode
COPY *.whl /tmp/
RUN pip install --no-cache-dir /tmp/*.whl
COPY episode.json ./
COPY folder folder
CMD ["python", "-m", "simlayer.adapters.harbor.sidecar", "8642"]
