# The C++ library, as Cython sees it.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint32_t
from libcpp cimport bool as cbool
from libcpp.atomic cimport atomic
from libcpp.map cimport map
from libcpp.memory cimport shared_ptr
from libcpp.optional cimport optional
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

ctypedef ptrdiff_t Index


cdef extern from "bridge.hpp" namespace "tilegemm::bridge":
    cbool is_in_main_interpreter()
    void install(object device_error_type, unsigned long main_thread_id)
    void release_freed_memory(int device)
    void raise_in_python()
    void set_exiting(bint exiting)


cdef extern from "api/api.hpp" namespace "tilegemm" nogil:
    enum:
        kMaxDims
        kDTypeCount
        kFirstBlockFormat
        kActivationCount

    # These list only the members that are named here.
    cdef enum class DType(uint8_t):
        Bool, I8, BF16, F32, F64, C128

    cdef enum class Kind(uint8_t):
        Signed, Real, Complex

    cdef enum class Activation(uint8_t):
        pass

    cdef enum Role:
        kC, kBias, kAlpha, kGate
        kQueries, kKeys, kValues, kMask, kRows, kWeight, kShift, kPositions

    cdef cppclass DTypeInfo:
        const char* name
        Index size
        Kind kind
        DType counts_as

    DTypeInfo info_of(DType)
    const char* kActivationNames[]

    cdef cppclass DeviceMemory:
        pass

    cdef cppclass BitList:
        int width

    cdef cppclass BlockFormat:
        int gguf_bytes
        BitList scales
        cbool can_be_encoded()
        cbool has_offsets()
        Index gguf_length()
        Index block_words()
        Index words_for(Index)

    BlockFormat format_of(DType)
    const Index kGroupRows, kRowPitch, kMostWeightRows

    cdef cppclass WeightRows:
        Index start, row_words
        cbool has_huge_scales

    cdef cppclass Panels:
        Index cols, stride
        cbool is_packed, is_transposed

    cdef cppclass Bytes16 "std::array<std::byte, 16>":
        void* data()

    cdef cppclass Scalar:
        Bytes16 bytes
        cbool is_one, is_real

    cdef cppclass Epilogue:
        DType accumulator, result
        Scalar alpha, beta
        Activation activation
        void set_reads(Role, cbool)

    cdef struct Explanation:
        string device, kernel
        vector[Index] tile, block
        Index slices, threads
        cbool transposed, mirrored
        vector[string] copies


cdef extern from "api/api.hpp" namespace "tilegemm::api" nogil:
    const int kCpu, kFastestDevice

    cdef cppclass Array:
        Index address
        DType type
        cbool swapped
        DeviceMemory* memory
        const WeightRows* weights
        Panels panels
        int ndim
        Index[kMaxDims] shape, strides
        int device()

    cdef cppclass Call:
        Array a, b, c, bias, alphas, gate, out
        cbool has_out, trans_a, trans_b, trans_out, conj_a, conj_b, allows_shortcuts
        optional[DType] dtype
        int device, result_device
        Epilogue epilogue
        Index result_bytes
        cbool has(Role)
        void give(Role)

    void prepare(Call&) except +raise_in_python
    cbool is_brief(const Call&)
    void gemm(Call&) except +raise_in_python
    Explanation explain(Call&) except +raise_in_python
    void apply_epilogue(const Call&) except +raise_in_python
    void copy(const Array&, const Array&) except +raise_in_python
    void take(const Array&, const uint32_t*, const Array&) except +raise_in_python
    void quantise(const Array&, const Array&) except +raise_in_python
    float largest_scale(const Array&) except +raise_in_python
    void from_gguf(const Array&, const Array&) except +raise_in_python
    void to_gguf(const Array&, const Array&) except +raise_in_python
    shared_ptr[void] allocate(Array&, int, cbool) except +raise_in_python


cdef extern from "core/layers.hpp" namespace "tilegemm" nogil:
    cdef enum class RowOperation(uint8_t):
        RmsNorm, LayerNorm, Rope, InterleavedRope


cdef extern from "api/layers.hpp" namespace "tilegemm::api" nogil:
    cdef cppclass LayerCall:
        Array[4] inputs
        const char* names[4]
        Array out
        cbool has_out, is_causal
        optional[RowOperation] row_operation
        optional[double] scale
        double epsilon, base
        Index first_position, result_bytes
        int device

    void prepare_layer "tilegemm::api::prepare"(LayerCall&) except +raise_in_python
    cbool is_brief_layer "tilegemm::api::is_brief"(const LayerCall&)
    void run_layer "tilegemm::api::run"(LayerCall&) except +raise_in_python


cdef extern from "numpy_loops.hpp" namespace "tilegemm::bridge":
    cdef cppclass ShapeTime:
        vector[Index] key
        Index calls
        double seconds

    atomic[Index] served_products
    cbool serve(const Call&) nogil
    void route_matmul(object matmul, int type_number, DType type, cbool is_ours)
    void start_timing_shapes() except +raise_in_python
    vector[ShapeTime] timed_shapes() except +raise_in_python


cdef extern from "idle_threads.hpp" namespace "tilegemm::bridge":
    cbool other_threads_sleep(const vector[long]&) except +raise_in_python


cdef extern from "core/thread_pool.hpp" namespace "tilegemm" nogil:
    int thread_count()
    void set_thread_count(int)

    ctypedef void* OpenMpParallel "decltype(tilegemm::OpenMp::parallel)"
    ctypedef void* OpenMpThreadNumber "decltype(tilegemm::OpenMp::thread_number)"

    cdef cppclass OpenMp:
        OpenMpParallel parallel
        OpenMpThreadNumber thread_number

    OpenMp openmp
    int openmp_team_size


cdef extern from "cpu/machine.hpp" namespace "tilegemm::cpu" nogil:
    cdef cppclass CpuProfile "tilegemm::cpu::Profile":
        Index level1_bytes, level2_bytes

    cdef cppclass Host:
        string name
        CpuProfile profile

    cdef cppclass Kernel:
        const char* name
        Index lanes_per_cycle

    cdef cppclass Machine:
        const char* instruction_set
        vector[const Kernel*] kernels

    const Host& host()
    Machine machine() except +raise_in_python
    vector[string] instruction_sets()
    void select_instruction_set(const string&)
    void refuse_work(const string&)
    const Kernel& plain_kernel(DType)


cdef extern from "cpu/tuning.hpp" namespace "tilegemm::cpu" nogil:
    map[string, double] tunable_numbers() except +raise_in_python
    void tune_cpu "tilegemm::cpu::tune"(const map[string, double]&)


cdef extern from "cpu/backend.hpp" namespace "tilegemm::cpu" nogil:
    Index panel_cols(DType) except +raise_in_python
    double measure_peak() except +raise_in_python
    double measure_read_rate(const void*, Index) except +raise_in_python


cdef extern from "vulkan/backend.hpp" namespace "tilegemm::vulkan" nogil:
    cdef struct Fragment:
        int element
        Index m, n, k

    cdef struct Description:
        string name, kind
        Index compute_units, max_subgroup_size, max_threads, shared_bytes
        Index max_workgroups_x, max_workgroups_yz, buffer_range, max_allocation, memory_bytes
        cbool has_float64, has_int64
        vector[Fragment] fragments
        Index max_allocations
        string architecture, driver, identity

    cdef struct Tile:
        Index m, n, k, part_m, part_n, stages, k_threads

    cdef struct TimedTile:
        Tile tile
        double speed, ramp, fixed_depth

    cdef struct Tuning:
        map[string, double] numbers
        map[string, vector[TimedTile]] tiles
        string refusal

    cdef cppclass Profile:
        pass

    Tuning tuning_of(const Profile&) except +raise_in_python
    Tuning tuning_in_use(int) except +raise_in_python
    void tune_gpu "tilegemm::vulkan::tune"(const string&, const Tuning&) except +raise_in_python
    vector[Description] describe_devices() except +raise_in_python
    void synchronize() except +raise_in_python
    cdef enum class Compiling(uint8_t):
        pass

    optional[Compiling] forced_compiling
    int (*read_stored_pipelines)(const string&, string&) except -1
    vector[pair[string, string]] finish_pipelines() except +raise_in_python
    void force(const string&, optional[Tile])
    void replace_description(int, const Description&) except +raise_in_python
    Index held_bytes(int) except +raise_in_python
    void inject_fault(const string&, int) except +raise_in_python


cdef extern from "vulkan/plan/vendors.hpp" namespace "tilegemm::vulkan" nogil:
    cdef struct Traits:
        uint32_t vendor
        cbool has_amds_own_driver, is_quick_at_signed_dots, is_quick_at_mixed_dots
        Index min_subgroup_size

    cdef cppclass Architecture:
        cbool trusts_matrix_units

    Architecture architecture_of(const Traits&)


cdef extern from "vulkan/families/family.hpp" namespace "tilegemm::vulkan" nogil:
    vector[string] family_names(const Description*)
