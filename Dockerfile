# It has not been built in Docker. The commands in it are the ones that the tests run.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/cuebook \
    && /opt/cuebook/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[s3]'

FROM python:3.11-slim
COPY --from=build /opt/cuebook /opt/cuebook
RUN useradd --uid 1000 --create-home cuebook \
    && install --directory --owner cuebook --mode 700 /data /data/files /data/tokenizers
USER cuebook
ENV PATH=/opt/cuebook/bin:$PATH CUEBOOK_HOME=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["cuebook"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000", "--no-browser"]
