# docker build --file Containerfile --tag agent .
FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm run build

# Add your project's own tools to this image: the agent can run only what is in it.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/* \
  && useradd --create-home agent
COPY --from=build /source/dist/agent /usr/local/bin/agent
USER agent
WORKDIR /work
CMD ["agent", "--help"]
