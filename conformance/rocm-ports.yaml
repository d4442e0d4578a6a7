ports: [conformance.port]
