# The app listens on loopback only, so share the host's network (Linux):
#   docker run --network host -v ppass:/data IMAGE
FROM python:3.12-slim

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home ppass && install -d -o ppass /data

USER ppass
ENV PPASS_DATABASE=sqlite:////data/record.db
VOLUME /data
CMD ["ppass", "--no-browser", "--port", "8501"]
