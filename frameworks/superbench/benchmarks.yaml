# The SuperBench config behind the suites. Each enables one benchmark of it.
version: v0.12
superbench:
  enable: null
  monitor: {enable: false}
  var: {}
  benchmarks:
    gemm-flops: {enable: false, frameworks: null, parameters: null}
    kernel-launch: {enable: false, frameworks: null, parameters: null}
    hipblaslt-gemm:
      enable: false
      frameworks: null
      parameters: {in_types: [fp16, bf16], shapes: ["4096,4096,4096"]}
    rccl-bw:
      enable: false
      frameworks: null
      parameters: {operation: allreduce, minbytes: 1M, maxbytes: 1G, check: 1, ngpus: 2}
    gpu-copy-bw:
      enable: false
      frameworks: null
      parameters: {mem_type: [htod, dtoh, dtod], copy_type: [sm, dma], check_data: true}
    gpu-stream:
      enable: false
      frameworks: null
      parameters: {size: 1073741824, check_data: true}
