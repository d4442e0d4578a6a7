version: 1
gfx: gfx942
env: {A: b}
ports:
  - id: mine
    source: .
    suites:
      speed:
        run: [cat, speed.txt]
        metrics: {triad: {pattern: 'Triad ([0-9.]+)', better: higher, unit: MB/s}}
      known: {run: [sh, -c, 'exit 1']}
      waits: {run: [sh, -c, 'while [ -e /tmp/sample/hold ]; do sleep 0.1; done']}
