# Build the binary into this folder first, from the project's root:
#
#   CGO_ENABLED=0 GOOS=linux go build -o docs/docker/tandem ./cmd/tandem

# An empty image has no mkdir, so its folders are made in a stage of their own.
FROM scratch AS folders
WORKDIR /data

FROM scratch
COPY --from=folders --chown=65532:65532 /data /data
COPY --from=folders --chown=65532:65532 /data /tmp
COPY tandem /tandem
USER 65532:65532
WORKDIR /data
EXPOSE 5555
ENTRYPOINT ["/tandem"]
# Loopback inside a container reaches nobody.
ENV TANDEM_LISTEN=tcp://0.0.0.0:5555
CMD ["broker"]
