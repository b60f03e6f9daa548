# From the checkout's root: docker build -f launch/Dockerfile -t IMAGE .
# For NVIDIA GPUs, add --build-arg EXTRA=cuda.
FROM python:3.12-slim
ARG EXTRA=tpu
WORKDIR /app
COPY . .
RUN pip install --no-cache-dir ".[${EXTRA}]"
ENV PYTHONUNBUFFERED=1
# With no shell in between, SIGTERM reaches training, which saves.
ENTRYPOINT ["python"]
CMD ["-m", "dpen_jax.train", "--help"]
