ports: [saxpy.py]
