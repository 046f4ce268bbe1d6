# The agent's container. It must get nothing from the folder `world`, which has the checks and the solution.
FROM python:3.12-slim
COPY world-client /usr/local/bin/world
RUN chmod 755 /usr/local/bin/world
WORKDIR /app
