# The default target is the worker. It does not link the Temporal server.
FROM --platform=$BUILDPLATFORM golang:1.26.8-alpine AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w" -o /out/ ./worker ./deploy/sandbox

# Alpine brings the CA bundle, and wget for the health check.
FROM alpine:3.22.2 AS base
RUN adduser -D -H -u 10001 readback && mkdir -p /data/files && chown -R readback /data
USER 10001
WORKDIR /data

FROM base AS sandbox
COPY --from=build /out/sandbox /usr/local/bin/readback-sandbox
ENTRYPOINT ["readback-sandbox", "-listen", ":8090"]

FROM base AS worker
COPY --from=build /out/worker /usr/local/bin/readback-worker
ENV READBACK_LISTEN=:9464 READBACK_LOG_FORMAT=json
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s \
    CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9464/readyz"]
ENTRYPOINT ["readback-worker"]
