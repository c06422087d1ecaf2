# What the CPU and the GPUs are, and the settings that steer them.


def get_num_threads():
    """The most threads that one call may use."""
    return native.thread_count()


def set_thread_count(int count):
    native.set_thread_count(count)


def describe_cpu():
    return {
        "name": (<str>native.host().name).strip(),
        "level1_bytes": native.host().profile.level1_bytes,
        "level2_bytes": native.host().profile.level2_bytes,
        "kernels": native.instruction_sets(),
    }


def cpu_kernel():
    return native.machine().instruction_set


def select_cpu_kernel(string name):
    native.select_instruction_set(name)


def measure_peak():
    """The float32 multiply-adds a second that the threads reach with no memory in the way."""
    return native.measure_peak()


def measure_read_rate(const unsigned char[::1] data):
    """The bytes a second at which the threads read `data`."""
    return native.measure_read_rate(&data[0], data.shape[0])


def describe_gpus():
    cdef vector[native.Description] descriptions
    with nogil:
        descriptions = native.describe_devices()
    return descriptions


def gpu_kernels(native.Description description):
    return native.family_names(&description)


def select_gpu_kernel(string family, tile=None):
    cdef optional[native.Tile] forced
    cdef native.Tile sides
    if tile is not None:
        sides.m, sides.n, sides.k, sides.part_m, sides.part_n, sides.stages = tile[:6]
        sides.k_threads = tile[6] if len(tile) > 6 else 1
        forced = sides
    native.force(family, forced)


def synchronize():
    """Waits for all queued GPU work, and raises DeviceError if any of it failed."""
    with nogil:
        native.synchronize()


def synchronize_for_exit():
    """As `synchronize`, but stops any daemon thread's product rather than wait for it.

    It also waits for shaders that are being compiled, and stores the new ones.
    """
    cdef vector[pair[string, string]] changed
    native.set_exiting(True)
    try:
        with nogil:
            changed = native.finish_pipelines()
        synchronize()
    finally:
        native.set_exiting(False)
    for name_and_data in changed:
        data = <bytes>name_and_data.second.data()[:name_and_data.second.size()]
        _pipeline_cache.write(name_and_data.first, data)


cdef int read_stored_pipelines(const string& name, string& stored) except -1 with gil:
    cdef bytes data = _pipeline_cache.read(name)
    stored.assign(<char*>data, len(data))
    return 0


native.read_stored_pipelines = read_stored_pipelines


def force_compiling(when):
    """Says when special shaders are compiled, or with None leaves that to each device."""
    native.forced_compiling.reset()
    if when is not None:
        choices = "at once", "in background", "never"
        native.forced_compiling = <native.Compiling><int>choices.index(when)


def replace_gpu_description(int device, native.Description description):
    native.replace_description(device, description)


def held_gpu_bytes(int device):
    cdef Index held
    with nogil:
        held = native.held_bytes(device)
    return held


def inject_gpu_fault(string call, int count):
    native.inject_fault(call, count)


GPU_FAMILIES = tuple(native.family_names(NULL))


def trusts_matrix_units(native.Traits traits):
    return native.architecture_of(traits).trusts_matrix_units


def gpu_tables():
    """Every table of tiles by name, as it is before any device has changed it."""
    cdef native.Profile profile
    return native.tuning_of(profile).tiles


def gpu_tuning(int device):
    return native.tuning_in_use(device)


def tune_gpu(string identity, native.Tuning tuning):
    native.tune_gpu(identity, tuning)


def cpu_tuning():
    return native.tunable_numbers()


def tune_cpu(numbers, string refusal):
    native.tune_cpu(numbers)
    native.refuse_work(refusal)


def cpu_kernel_names():
    """Those of the instruction set in use, and of the ones that it builds on."""
    cdef native.Machine machine = native.machine()
    return [machine.kernels[index].name for index in range(machine.kernels.size())]


def float32_lanes_per_cycle():
    native.machine()
    return native.plain_kernel(DType.F32).lanes_per_cycle
