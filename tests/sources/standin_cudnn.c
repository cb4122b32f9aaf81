// Each function takes a millisecond, and returns a sum that shows which arguments reached it.
#include <unistd.h>

int cudnnBackendExecute(long handle, long plan, long pack)
{
    usleep(1000);
    return (int)(handle + 10 * plan + 100 * pack);
}

int cudnnBatchNormalizationForwardInference(long a, long b, long c, long d, long e, long f, long g,
                                            long h, long i, long j, long k, long l, long m,
                                            double epsilon)
{
    usleep(1000);
    return (int)(a + b + c + d + e + f + g + h + i + j + k + l + 1000 * m + (long)(epsilon * 1e6));
}
