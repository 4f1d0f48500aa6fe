# What the packages are built from and the tests run on. `./dev` installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The programs run on any Linux with this glibc or a later one.
  - sysroot_linux-64=2.28
  - clangxx=22
  - lld=22
  - libstdcxx-devel_linux-64=14
  # Kernels from CUDA 13 would need driver 580.
  - cuda-nvcc-impl=12.9
  - gxx_impl_linux-64=14
  - ccache=4
  - cmake=4
  - ninja=1
  - pkgconf

  - ffmpeg=9=gpl*
  - svt-av1=4.2
  # AV1 on NVENC from driver 550. SDK 13 would need driver 570.
  - ffnvcodec-headers=12.2
  - libgrpc=1.83
  - libprotobuf=7.35
  - aws-c-auth=1
  - cli11=2
  - cpp-httplib=0.43
  - libass
  # It has the licence of libass's font library.
  - freetype
  # It also has DejaVu Sans, which the packages carry.
  - font-ttf-dejavu-sans-mono
  - libcurl=8
  - libpq
  - libsqlite=3
  - nlohmann_json=3
  - openssl=3
  - prometheus-cpp=1
  - pugixml=1
  - spdlog=1
  - utfcpp=4
  - zlib=1

  # For the tests, the linters and the packages.
  - benchmark=1
  - clang-tools=22
  - compiler-rt=22
  - gmock=1
  - gtest=1
  - patchelf
  - xz-tools
