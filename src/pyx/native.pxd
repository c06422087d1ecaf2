# The C++ library, as Cython sees it.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t
from libcpp cimport bool as cbool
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


cdef extern from "core/dtype.hpp" namespace "tilegemm" nogil:
    cdef enum class DType(uint8_t):
        Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128

    cdef enum class Kind(uint8_t):
        Bool, Unsigned, Signed, Real, Complex

    const char* name_of(DType)
    Index size_of(DType)
    Kind kind_of(DType)


cdef extern from "api/normalise.hpp" namespace "tilegemm" nogil:
    enum:
        kMaxDims
        kScaleBlock

    cdef enum class Activation(uint8_t):
        pass

    cdef cppclass DeviceMemory:
        pass

    cdef cppclass Scales:
        Index values_address, address
        DType type
        DeviceMemory* memory

    cdef cppclass Panels:
        Index cols, stride

    cdef cppclass Bytes16 "std::array<std::byte, 16>":
        void* data()

    cdef cppclass Extents "std::array<tilegemm::Index, tilegemm::kMaxDims>":
        Index* data()

    cdef cppclass Scalar:
        Bytes16 bytes
        cbool is_one, is_real

    cdef cppclass Epilogue:
        Scalar alpha, beta
        cbool has_c, has_bias
        Activation activation

    cdef cppclass Problem:
        Index m, n, k
        Index batch_count()

    cdef cppclass Array:
        Index address
        DeviceMemory* memory
        int ndim
        Index[kMaxDims] shape, strides
        DType type
        cbool swapped
        const Scales* scales

    cdef cppclass Shape:
        int ndim
        Extents extents

    cdef cppclass ProductTypes:
        DType accumulator, result

    cdef cppclass Call:
        Array a, b, c, bias, out
        cbool has_c, has_out, trans_a, trans_b, trans_out, allows_shortcuts
        Panels b_panels
        ProductTypes types
        Epilogue epilogue

    cbool can_overflow(DType, DType)
    void choose_types(Call&, optional[DType]) except +raise_in_python
    void check_call(const Call&, Shape&) except +raise_in_python
    void normalise(const Call&, Problem&)
    void normalise_copy(const Array&, const Array&, Problem&) except +raise_in_python
    void normalise_epilogue(const Call&, Problem&)


cdef extern from "api/overlap.hpp" namespace "tilegemm" nogil:
    cbool may_overlap(const Array&, const Array&)
    cbool out_may_clobber_input(const Call&)


cdef extern from "core/explanation.hpp" namespace "tilegemm" nogil:
    cdef struct Explanation:
        string kernel
        vector[Index] tile
        vector[Index] block
        Index slices
        Index threads
        cbool transposed
        vector[string] copies


cdef extern from "core/thread_count.hpp" namespace "tilegemm" nogil:
    int thread_count()
    void set_thread_count(int)


cdef extern from "cpu/machine.hpp" namespace "tilegemm::cpu" nogil:
    cdef cppclass Host:
        string name
        Index level1_bytes, level2_bytes

    const Host& host()
    const char* instruction_set_in_use() except +raise_in_python
    vector[string] instruction_sets()
    void select_instruction_set(const string&)


cdef extern from "cpu/backend.hpp" namespace "tilegemm::cpu" nogil:
    void cpu_multiply "tilegemm::cpu::multiply"(Problem&) except +raise_in_python
    Explanation cpu_explain "tilegemm::cpu::explain"(Problem&) except +raise_in_python
    double estimate_seconds(const Problem&) except +raise_in_python
    Index panel_cols(DType) except +raise_in_python
    double measure_peak() except +raise_in_python
    double measure_read_rate(const void*, Index) except +raise_in_python


cdef extern from "cpu/run/elementwise.hpp" namespace "tilegemm::cpu" nogil:
    void cpu_copy "tilegemm::cpu::copy"(const Problem&) except +raise_in_python
    void cpu_apply_epilogue "tilegemm::cpu::apply_epilogue"(const Problem&) except +raise_in_python
    void require_values_fit(const Array&, DType, const char*) except +raise_in_python


cdef extern from "cpu/formats/quantise.hpp" namespace "tilegemm::cpu" nogil:
    void quantise(const Array&, const Array&, const Array&) except +raise_in_python


cdef extern from "vulkan/backend.hpp" namespace "tilegemm::vulkan" nogil:
    cdef struct Fragment:
        int element
        Index m
        Index n
        Index k

    cdef struct Description:
        string name
        string kind
        Index compute_units
        Index max_subgroup_size
        Index max_threads
        Index shared_bytes
        Index max_workgroups_x
        Index max_workgroups_yz
        Index buffer_range
        Index max_allocation
        Index memory_bytes
        cbool has_float64
        cbool has_int64
        vector[Fragment] fragments

    cdef struct Tile:
        Index m
        Index n
        Index k
        Index part_m
        Index part_n
        Index stages

    cdef cppclass Overrides:
        string family
        optional[Tile] tile

    vector[Description] describe_devices() except +raise_in_python
    shared_ptr[DeviceMemory] allocate(int, Index, cbool) except +raise_in_python
    void gpu_run "tilegemm::vulkan::run"(int, Problem&) except +raise_in_python
    Explanation gpu_explain "tilegemm::vulkan::explain"(int, Problem&) except +raise_in_python
    int faster_device(const Problem&, double) except +raise_in_python
    void synchronize() except +raise_in_python
    void set_overrides(const Overrides&)
    void replace_description(int, const Description&) except +raise_in_python
    Index held_bytes(int) except +raise_in_python
    void inject_fault(const string&, int) except +raise_in_python


cdef extern from "vulkan/plan/planner.hpp" namespace "tilegemm::vulkan" nogil:
    vector[string] all_families()
    vector[string] families_of(const Description&)


cdef extern from "vulkan/families/geometry.hpp" namespace "tilegemm::vulkan" nogil:
    vector[pair[string, Tile]] listed_tiles()
