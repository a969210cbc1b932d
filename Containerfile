# An image for rented cards. docs/containers.md says how to build and run it.
ARG BASE=debian:stable-slim
FROM $BASE

# NVIDIA's container toolkit brings the driver's OpenCL library, but not the file that tells the loader of it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ocl-icd-libopencl1 \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /etc/OpenCL/vendors \
    && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd

ARG BINARY=target/release/prpll
COPY $BINARY /usr/local/bin/prpll
COPY tools/container-start /usr/local/bin/

# The kernels are kept in the volume, so that a new container need not compile and time them again.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility PRPLL_CACHE=/work/.cache
VOLUME /work
WORKDIR /work
ENTRYPOINT ["container-start"]
