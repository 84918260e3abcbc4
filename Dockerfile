# See docs/server.md.
FROM python:3.12-slim

# Figures and PDFs are set in the system's fonts, and Noto covers the scripts that labels use.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        fontconfig fonts-liberation fonts-noto-cjk fonts-noto-core \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home ppass \
    && install -d -o ppass -m 700 /data

USER ppass
WORKDIR /data
ENV PPASS_DATABASE=sqlite:////data/record.db PPASS_JOBS=/data/jobs XDG_DATA_HOME=/data
VOLUME /data
EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
# Any address but loopback turns sign-in on.
CMD ["ppass", "--host", "0.0.0.0", "--port", "8501", "--no-browser"]
