#!/bin/sh
# Chromium for the status page, and promtool for the alert rules and the metrics.
set -eu

command -v chromium >/dev/null || apt-get install -y -q --no-install-recommends chromium fonts-inter

if ! command -v promtool >/dev/null && [ ! -x .tools/bin/promtool ]; then
    # Unpacked rather than installed, since the package would start a Prometheus server.
    folder=$(mktemp -d)
    (cd "$folder" && apt-get download -q prometheus && dpkg-deb -x prometheus_*.deb .)
    install -D "$folder/usr/bin/promtool" .tools/bin/promtool
    rm -r "$folder"
fi
