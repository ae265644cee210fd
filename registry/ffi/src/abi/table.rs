//! Every layout of ggml's backend structures: a row for each word, under ggml's name for it.
//!
//! A new layout is a line in [`PROFILES`], rows that come `since` it, and rows that last `until` it.

use super::layout::Arg::{Event, Graph, One, Ones, Own, Tensor, Tensors, Text, Zero, Zeros};
use super::layout::{Profile, Row, Table, row};

pub(crate) const TABLE: Table = Table {
    profiles: PROFILES,
    structures: [REG, DEVICE, BUFFER_TYPE, BUFFER, BACKEND],
    newest_ggml: "1.0",
};

/// What ggbay's registry and its plugins speak to each other. Plugins that are built rely on it.
pub(super) const NATIVE: char = 'C';

/// The oldest first. A ggml has the last whose function it exports; its version lags behind.
const PROFILES: &[Profile] = &[
    Profile { id: 'B', ggml: "0.9.1", api_version: 2, revealed_by: "buffer_init" },
    Profile { id: 'C', ggml: "0.10", api_version: 2, revealed_by: "tensor_set_2d" },
    Profile { id: 'D', ggml: "0.26", api_version: 3, revealed_by: "buft_alloc_buffer_n" },
    Profile { id: 'E', ggml: "1.0", api_version: 3, revealed_by: "tensor_set_n" },
];

const REG: &[Row] = &[
    row("api_version"),
    row("get_name").called_by("reg_name", &[Own]),
    row("get_device_count").called_by("reg_dev_count", &[Own]),
    row("get_device").called_by("reg_dev_get", &[Own]),
    row("get_proc_address").called_by("reg_get_proc_address", &[Own, Text]),
    row("context"),
];

const DEVICE: &[Row] = &[
    row("get_name").called_by("dev_name", &[Own]),
    row("get_description").called_by("dev_description", &[Own]),
    row("get_memory"),
    row("get_type").called_by("dev_type", &[Own]),
    row("get_props"),
    row("init_backend").called_by("dev_init", &[Own]),
    row("get_buffer_type").called_by("dev_buffer_type", &[Own]),
    row("get_host_buffer_type").called_by("dev_host_buffer_type", &[Own]),
    row("buffer_from_host_ptr"),
    row("supports_op").called_by("dev_supports_op", &[Own, Tensor]),
    row("supports_buft").called_by("dev_supports_buft", &[Own, Own]),
    row("offload_op").called_by("dev_offload_op", &[Own, Tensor]),
    row("event_new").called_by("event_new", &[Own]),
    row("event_free").called_by("event_free", &[Event]),
    row("event_synchronize").called_by("event_synchronize", &[Event]),
    row("reg").read_by("dev_backend_reg"),
    row("context"),
];

const BUFFER_TYPE: &[Row] = &[
    row("get_name").called_by("buft_name", &[Own]),
    row("alloc_buffer").called_by("buft_alloc_buffer", &[Own, One]),
    row("alloc_buffer_n").since('D').called_by("buft_alloc_buffer_n", &[Own, Tensors, One]),
    row("get_alignment").called_by("buft_get_alignment", &[Own]),
    row("get_max_size").called_by("buft_get_max_size", &[Own]),
    row("get_alloc_size"),
    row("get_alloc_size_n").since('D').called_by("buft_get_alloc_size_n", &[Own, Tensors, One]),
    row("is_host").called_by("buft_is_host", &[Own]),
    row("device").read_by("buft_get_device"),
    row("context"),
];

const BUFFER: &[Row] = &[
    row("free_buffer"),
    row("get_base"),
    row("init_tensor").called_by("buffer_init_tensor", &[Own, Tensor]),
    row("memset_tensor").called_by("tensor_memset", &[Tensor, Zero, Zero, One]),
    row("set_tensor").called_by("tensor_set", &[Tensor, Zeros, Zero, One]),
    row("get_tensor").called_by("tensor_get", &[Tensor, Zeros, Zero, One]),
    row("set_tensor_2d").since('C'),
    row("get_tensor_2d").since('C'),
    row("cpy_tensor").called_by("buffer_copy_tensor", &[Tensor, Tensor]),
    row("clear").called_by("buffer_clear", &[Own]),
    row("reset").called_by("buffer_reset", &[Own]),
    row("set_tensor_n")
        .since('E')
        .called_by("tensor_set_n", &[Tensors, Zeros, Zeros, Ones, Zeros, One]),
    row("get_tensor_n")
        .since('E')
        .called_by("tensor_get_n", &[Tensors, Zeros, Zeros, Ones, Zeros, One]),
    row("cpy_tensor_n").since('E'),
    row("buft").read_by("buffer_get_type"),
    row("context"),
    row("size").read_by("buffer_get_size"),
    row("usage").read_by("buffer_get_usage"),
];

const BACKEND: &[Row] = &[
    row("guid").read_by("guid"),
    row("get_name").called_by("name", &[Own]),
    row("free").called_by("free", &[Own]),
    row("set_tensor_async").called_by("tensor_set_async", &[Own, Tensor, Zeros, Zero, One]),
    row("get_tensor_async").called_by("tensor_get_async", &[Own, Tensor, Zeros, Zero, One]),
    row("set_tensor_2d_async").since('C'),
    row("get_tensor_2d_async").since('C'),
    row("cpy_tensor_async"),
    row("synchronize").called_by("synchronize", &[Own]),
    row("graph_plan_create"),
    row("graph_plan_free"),
    row("graph_plan_update"),
    row("graph_plan_compute"),
    row("graph_compute").called_by("graph_compute_async", &[Own, Graph]),
    row("event_record").called_by("event_record", &[Event, Own]),
    row("event_wait").called_by("event_wait", &[Own, Event]),
    row("graph_optimize"),
    row("device").read_by("get_device"),
    row("context"),
];
