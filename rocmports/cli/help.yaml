# What the help shows. A flag that no group lists belongs to its task, or to its port.
groups:
  What to run:
    [port, stage, rocm, gfx, suite, select, skip, test, shard, source, ref, prebuilt, patch, env,
     shards, tests-from, harmless-env, incremental, gpu-policy, sanitize, expected-failures]
  Bundles: [one-archive, keep-used, keep-for, no-thin, format, name, max-size]
  Comparing: [baseline, threshold, fail-on]
  ROCm and downloads: [image, rocm-path, mirror, ca-bundle, offline, lock-file]
  The machine:
    [engine, engine-arg, push, pull, devices, gpu-wait, jobs, memory, min-free, timeout, cache-dir,
     os]
  Output: [out, dry-run, verbose, json]

# The grouped flags that a task's short help shows.
common: [port, stage, rocm, gfx, suite, test, source, ref, gpu-policy, engine, dry-run, json]

values:
  A,B: [rocm, gfx, suite, select, skip, port, rerun, fail-on, devices, among, tags, target, part,
        harmless-env, packages]
  COMMAND: [keep-for]
  MODULE: [module]
  WHAT: [with]
  DIR: [cache-dir, out, rocm-path, folder, workdir, report, disk-cache]
  DIR|REF: [tests-from]
  DIR|URL: [source, push, pull]
  FILE: [patch, ca-bundle, lock-file, expected-failures, dockerfile, sb-config, sb-lock, model, wheel]
  ARG: [engine-arg, bazel-arg, sbatch-arg]
  FROM=TO: [mirror]
  K/N: [shard]
  N: [shards, jobs, repeat, retries, rechecks, tests-per-gpu, gpus-per-job]
  NAME: [test, name, image, image-tag, engine, gpu-policy, stage, format, metric, ci, compiler, os,
         step, partition, cpu-partition, account, sb-extra, on-wrong-results]
  NAME=VALUE: [env, cmake-option, set]
  PATH: [mount, plugin]
  PATH=PLACE: [data]
  PATTERN: [filter, kernel]
  PERCENT: [threshold]
  REF: [ref, good-ref, bad-ref, sb-rccl-tests]
  RELEASE: [good, bad]
  TARGET=NAME: [runner, gres]
  URL: [remote-cache]
  VERSION: [python, glibc]
  RUN: [resume, baseline]
  SIZE: [memory, min-free, max-size]
  TIME: [timeout, gpu-wait, time, older-than, program-timeout]

# By task, with PORT for any port's id. `shown` adds to the common flags.
tasks:
  init:
    examples: ["", src --set MODEL=hip --ci github]
  schema:
    examples: ["> rocm-ports.schema.json"]
  run:
    examples: [--rocm 6.4-debian, "--select 'tf/7.2/*/cc' --dry-run"]
    shown: [select]
  fetch:
    examples: [--rocm 6.4-debian, --port tf --source ../tensorflow]
  PORT.image:
    examples: [--rocm 7.2, "--rocm 7.2 --image-tag registry.example.org/me/PORT:7.2"]
  PORT.build:
    examples: ["--rocm 7.2 --gfx gfx942,gfx1100", --source ../checkout --dry-run]
  PORT.test:
    examples: [--rocm 7.2 --source ../checkout, --gpu-policy emulated --gfx MI300X]
  PORT.bundle:
    examples: ["--rocm 7.2 --gfx gfx110X,gfx1151", --format tar.zst --keep-used]
    shown: [format, keep-used]
  PORT.shell:
    examples: [--rocm 7.2 --source ../checkout, --suite build --debug --gpu-policy emulated]
  PORT.exec:
    examples: ["-- ls '{build}'", --mount ./data:/data -- ls /data]
  matrix.export:
    examples: ["--rocm 7.0,7.2 --github-output", --ci gitlab --runner gfx942=mi300x]
    shown: [shards]
  matrix.submit:
    examples: ["--rocm 7.0,7.2 --gfx gfx942 --wait", --partition gpu --time 4h --shards 4]
  matrix.run:
    examples: [runs/matrix --part NAME, runs/matrix --part NAME --cache-dir /scratch/cache]
  matrix.merge:
    examples: [runs/matrix, runs/matrix --baseline runs/last-night]
    shown: [baseline]
  qualify:
    examples: ["tf --rocm 7.0,7.2 --source ../tensorflow", --rocm 7.2 --baseline runs/last-night]
    shown: [baseline]
  bisect:
    examples:
      - tf --good 6.4 --bad 7.2 --test NAME
      - whisper --good-ref v1.8.0 --bad-ref master --suite transcribe
  rocm.list:
    examples: ["", --json]
  rocm.resolve:
    examples: [--rocm 7.14 --gfx gfx1151, --rocm latest --json]
    shown: [os]
  rocm.gpus:
    examples: ["", --json]
  bundle.audit:
    examples: [./program --gfx gfx1100, dist/package.whl --gfx gfx110X --glibc 2.28]
  bundle.make:
    examples: ["./program --gfx gfx110X,gfx1151", ./program --rocm 7.2 --keep-used -- --quick]
    shown: [format, keep-used]
  bundle.smoke:
    examples: [dist/program.tar.gz, dist/program.tar.gz --gpu-policy emulated -- program --quick]
  emulate:
    examples: ["./program --gfx gfx942,gfx1151 -- --quick", -m pytest tests --with app.whl]
    shown: [sanitize, image, timeout]
  rehearse:
    examples: ["./program --gfx gfx942,gfx1151 -- --quick", script.py --with cupy-rocm-7-0]
    shown: [image, timeout]
  report.show:
    examples: ["", runs/last-night --markdown]
  report.diff:
    examples: [runs/last-night runs/today, old.xml new.xml --report changes]
    shown: [threshold, fail-on]
  doctor:
    examples: ["", --rocm 7.2 --gfx gfx1100]
  runner.du:
    examples: ["", --json]
  runner.clean:
    examples: [--older-than 7d, --max-size 50G --dry-run]
    shown: [max-size]
