# The verifier has a container of its own, so nothing that the agent left behind can write the reward.
FROM python:3.12-slim
COPY test.sh reward.py /tests/
RUN chmod 755 /tests/test.sh
