# Any image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG EXTRAS=grpc,onnx,postgres
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/shapegate \
    && /opt/shapegate/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data shapegate \
    && install --directory --owner shapegate --group shapegate /data
COPY --from=build /opt/shapegate /opt/shapegate
# A container is reached from outside its own loopback, so `serve` will ask for a token.
ENV PATH=/opt/shapegate/bin:$PATH XDG_DATA_HOME=/data SHAPEGATE_HOST=0.0.0.0 SHAPEGATE_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python3", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['SHAPEGATE_PORT']), 4); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["shapegate"]
CMD ["serve"]
