// The copy step: what it puts in the volume before the pod's own containers start.
#pragma once
#include "kube/pod/volume.h"

// Makes the folders and the log, and copies warpline and its libraries.
MUST_CHECK struct error *install_files(const struct volume *volume);
// This comes last: until the settings are there, the libraries do nothing.
MUST_CHECK struct error *install_settings(const struct volume *volume);
