FROM ubuntu:24.04
RUN apt-get update && apt-get install --yes --no-install-recommends git
ENV MODE=production
COPY runtime /app/runtime
