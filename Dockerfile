# shakedown with the programs of its default provider. It runs as any user, with no privilege:
#   docker build --tag shakedown .
#   docker run --rm --user "$(id -u)" --volume "$PWD:/work" shakedown run install.yaml
# With `--build-context program=FOLDER`, the Linux binary in that folder is taken, and nothing is compiled.
FROM rust:1.95-bookworm AS program
COPY . /source
RUN cargo install --locked --path /source --root /built && mv /built/bin/shakedown /

# It has a shell for `command` stages, CA roots, and the git that kustomize needs for remote bases.
FROM buildpack-deps:bookworm-scm
COPY --from=program /shakedown /usr/local/bin/
ENV SHAKEDOWN_CACHE_DIR=/var/cache/shakedown HOME=/tmp
# The versions that the image holds, parted by commas. Others are downloaded when a run asks for them.
ARG KUBERNETES=1.37
ARG SHAKEDOWN_MIRROR
RUN shakedown doctor --fetch "$KUBERNETES" && mkdir -p /work && chmod 1777 /work "$SHAKEDOWN_CACHE_DIR/programs"
USER 65532
WORKDIR /work
ENTRYPOINT ["shakedown"]
