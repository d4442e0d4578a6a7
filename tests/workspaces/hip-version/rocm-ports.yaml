ports: [port.py]
source: source
