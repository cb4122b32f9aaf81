// Links to cuDNN, and is loaded locally, as PyTorch's library is.
int cudnnBackendExecute(long handle, long plan, long pack);
int cudnnBatchNormalizationForwardInference(long, long, long, long, long, long, long, long, long,
                                            long, long, long, long, double);

int convolve(void)
{
    return cudnnBackendExecute(1, 2, 3);
}

int normalise(void)
{
    return cudnnBatchNormalizationForwardInference(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 0.5);
}
