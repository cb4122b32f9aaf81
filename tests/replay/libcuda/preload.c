// on-standin preloads this, which only depends on the stand-in driver. As a dependency, the driver
// comes after warpline's own preloaded library and before PyTorch's, as NVIDIA's libraries do.
const char standin_is_preloaded = 1;
