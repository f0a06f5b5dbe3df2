FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src \
    && useradd --system mtifl \
    && install --directory --owner mtifl --mode 700 /data

USER mtifl
ENV MTIFL_DATA_DIR=/data
EXPOSE 8000
CMD ["mtifl-eval", "serve", "--host", "0.0.0.0"]
