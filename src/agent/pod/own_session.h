// In a pod, no command prepares the job. A process that is matched makes its own session.
#pragma once

// The new session's folder, or NULL if this process is not to be recorded. Call it once.
const char *pod_make_session(void);
