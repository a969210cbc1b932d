//! OpenCL devices and the engine that runs on them.
