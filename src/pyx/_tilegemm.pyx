# cython: language_level=3, auto_pickle=False, freethreading_compatible=True
# C++ strings convert to and from str:
# cython: c_string_type=unicode, c_string_encoding=utf8
"""The one crossing between Python and C++."""

cimport numpy as cnp
from cpython.number cimport PyNumber_Index
from cpython.slice cimport PySlice_GetIndicesEx
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.stdint cimport uint32_t
from libc.string cimport memcpy
from libcpp.memory cimport shared_ptr
from libcpp.optional cimport optional
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

cimport native
from native cimport Array, Call, DType, Index, Kind, LayerCall, Role, RowOperation, info_of

if not native.is_in_main_interpreter():
    raise ImportError(
        "tilegemm, like NumPy, supports only the main interpreter; "
        "under mod_wsgi, set WSGIApplicationGroup %{GLOBAL}"
    )

import math
import threading

import numpy as np

from tilegemm import _pipeline_cache
from tilegemm._integrations import foreign, labels, openblas, torch_tensors
from tilegemm._errors import DeviceError

cnp.import_array()
native.install(DeviceError, threading.main_thread().ident)

include "dtypes.pxi"
include "device_view.pxi"
include "indexing.pxi"
include "weights.pxi"
include "arguments.pxi"
include "scalars.pxi"
include "host_results.pxi"
include "gemm.pxi"
include "layers.pxi"
include "linear.pxi"
include "accelerate.pxi"
include "machines.pxi"
