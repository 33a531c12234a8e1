# The chips that cannbot knows. Core counts, clocks and buffer sizes are those of CANN's platform files
# (hicann/runtime, platform_config); bandwidths are the peaks that msprof assumes (Ascend/msopprof).
default: Ascend910B2

architectures:
  dav-2201:
    ub_kib: 192
    ub_reserved_kib: 8  # scratch for Select and several high-level calls
    l1_kib: 512
    l0a_kib: 64
    l0b_kib: 64
    l0c_kib: 128
    # "Operators" are published times of the vendor's element-wise operators, and "examples" its best-practice examples.
    launch_us: 0.9  # fitted on operators inside real models; an 8-core add spends as much outside the core
    launch_us_per_core: 0.11  # the same fit
    core_read_gbps: 108  # one core alone (msopmodeling's 101 GiB/s); 48 of them give the examples' 5.2 TB/s from L2
    core_write_gbps: 200  # one core alone (msprof)
    memory:
      cold_launch_us_per_core: 0.055  # fitted on operators timed after a flush, which are assumed to use every core
      hot_launch_us_per_core: 0.035  # the same, on operators timed in a loop
      inherited_mib: 4  # what the previous kernel leaves in L2 for the next; fitted on operators inside real models
      l2_usable_share: 0.7  # from the writes that L2 absorbs in operators, and in the add example with a cache hint
      miss_latency_us: 0.1  # what a read from memory adds to a copy's latency, from the one-core add example
      copy_cycles: 20  # the least that a copy holds its pipe, from the example of 128-byte copies
      uncached_row_bytes: 64  # what a row that ends inside a line adds if it bypasses L2, from the staggered example
      same_address_penalty: 0.0136  # for each other core on a read; the example takes 1.64 times as long with 47
      scalar_cache_kib: 16  # assumed; a scalar load that misses it waits for a copy's latency
    timing:
      copy_latency_us: 0.125  # the fixed part of a copy, from mskpp's bandwidths by size
      vector_startup_cycles: 24  # a 64-repeat Add takes 88 cycles in the bank conflict example
      bank_groups: 16  # of the Unified Buffer; each gives one 32-byte row a cycle (the same example)
      # These three give the add example's 34 cycles for an element of its scalar loop, and 26 for a tile of its vector loop.
      scalar_access_cycles: 10
      scalar_block_cycles: 1
      issue_cycles: 1
      queue_cycles: 10  # assumed: a queue's call costs as much as one access to memory
      cross_core_sync_us: 0.25  # assumed: one signal out and one back, each at a copy's latency
      # Cycles per repeat, for 16-bit and 32-bit types, where it is not one (asc-devkit, theoretical throughput).
      repeat_cycles:
        Exp: [4, 2]
        Ln: [4, 2]
        Sqrt: [4, 2]
        Div: [4, 2]
        MulAddDst: [2, 2]
        FusedMulAdd: [2, 2]
        MulAddRelu: [2, 2]
        FusedMulAddRelu: [2, 2]
        GatherMask: [2, 2]
        ReduceRepeat: [7, 7]
        ReduceDataBlock: [7, 1]
        Sort32: [16, 16]  # two elements a cycle
        MrgSort: [16, 16]  # the same, counted in runs of 32
        Gather: [16, 8]  # assumed: eight elements a cycle
    cube:
      bias_table_kib: 1
      fixpipe_buffer_kib: 2
      # From the pipe times of the matmul example: an Mmad takes 9 cycles over its arithmetic in a stream, and 61 alone.
      mmad_startup_cycles: 9
      mmad_latency_cycles: 52
      # Out of L1 (asc-devkit, theoretical throughput). The tables are the bias table and the Fixpipe buffer.
      l0a_bytes_per_cycle: 256
      l0b_bytes_per_cycle: 128
      table_bytes_per_cycle: 32
      load_latency_cycles: 47  # what loads take over that, in the one-core steps of the matmul example
      l1_bytes_per_cycle: 84  # from global memory; fitted on the matmul example on the basic API
      line_cycles: 3.6  # the least for each line that a row touches, from the matmul example's one-core steps
      missed_line_cycles: 4.5  # what a line from memory adds to that; fitted on the example of copies to L1
      fixpipe_elements_per_cycle: 64  # asc-devkit, theoretical throughput

# What copies sustain of the peak: the examples read 1.49 TB/s and read and write 1.53 on a 910B1. It is assumed for the rest.
sustained_share: 0.84

chips:
  Ascend910B1: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1850, l2_mib: 192, memory_gbps: 1800, l2_gbps: 8000}
  Ascend910B2: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  Ascend910B2C: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  Ascend910B3: {arch: dav-2201, cube_cores: 20, vector_cores: 40, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  # The platform files say 1500 MHz for the B4 parts; the profiler and real captures say 1650.
  Ascend910B4: {arch: dav-2201, cube_cores: 20, vector_cores: 40, clock_mhz: 1650, l2_mib: 96, memory_gbps: 800, l2_gbps: 4000}
  # Operators reach 1.25 TB/s on this part, so that is taken as sustained.
  Ascend910B4-1: {arch: dav-2201, cube_cores: 20, vector_cores: 40, clock_mhz: 1650, l2_mib: 168, memory_gbps: 1250, l2_gbps: 6300, sustained_share: 1.0}
  # Atlas A3. No bandwidths are published, so each takes those of the A2 part with the same cores and L2.
  Ascend910_9391: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1850, l2_mib: 192, memory_gbps: 1800, l2_gbps: 8000}
  Ascend910_9392: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1850, l2_mib: 192, memory_gbps: 1800, l2_gbps: 8000}
  Ascend910_9381: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  Ascend910_9382: {arch: dav-2201, cube_cores: 24, vector_cores: 48, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  Ascend910_9372: {arch: dav-2201, cube_cores: 20, vector_cores: 40, clock_mhz: 1800, l2_mib: 192, memory_gbps: 1750, l2_gbps: 7780}
  Ascend910_9362: {arch: dav-2201, cube_cores: 20, vector_cores: 40, clock_mhz: 1500, l2_mib: 168, memory_gbps: 1250, l2_gbps: 6300, sustained_share: 1.0}

# Real chips that neither the compiler nor the simulator models, by the start of their names.
unmodelled:
  Ascend950: dav-3510
  Ascend310P: dav-2002
  Ascend310B: dav-m300
  Ascend910A: dav-c100
  Ascend910Pro: dav-c100
  Ascend910Premium: dav-c100
