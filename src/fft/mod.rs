//! Transform shapes, limits and tables: plain data, no device.
