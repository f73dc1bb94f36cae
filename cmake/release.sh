#!/usr/bin/env bash
# Usage: release.sh [FOLDER]
# Builds the last commit into a tarball for x86-64 machines with glibc 2.28 or later, and prints its
# path. FOLDER (default: build/release) keeps the toolchain and the objects for the next time.
# Runs on Debian or Ubuntu, with micromamba, and needs no root.
set -euo pipefail
shopt -s inherit_errexit
glibc=2.28

# From conda-forge, with all that they need: what builds gpuprof, and what is bundled with it.
tool_packages=(
    binutils_impl_linux-64=2.46.1=default_hfdba357_103 gcc_impl_linux-64=13.4.0=h649a46b_20
    gxx_impl_linux-64=13.4.0=h5415f34_20 kernel-headers_linux-64=4.18.0=he073ed8_9
    ld_impl_linux-64=2.46.1=default_hbd61a6d_103 libabseil=20260107.1=cxx17_h7b12aa8_0
    libgcc=16.2.0=ha9f2e26_7 libgcc-devel_linux-64=13.4.0=hd1d28cc_120 libgomp=16.2.0=he0feb66_7
    libprotobuf=6.33.5=h538a264_2 libstdcxx=16.2.0=h934c35e_7
    libstdcxx-devel_linux-64=13.4.0=h6963c3b_120 libzlib=1.3.2=h25fd6f3_3
    openmpi=4.1.6=hc5af2df_101 protobuf-c=1.5.2=h7a07914_2 sysroot_linux-64=2.28=h4ee821c_9
    zlib=1.3.2=h25fd6f3_3 zstd=1.5.7=hb78ec9c_7
)
library_packages=(
    gmp=6.3.0=hfd2156b_3 gnutls=3.8.13=h18acefa_0 keyutils=1.6.3=h7cc23a3_1 krb5=1.22.2=hbc21106_2
    libffi=3.7.0=h81df57d_1 libgcc=16.2.0=ha9f2e26_7 libgomp=16.2.0=he0feb66_7
    libidn2=2.3.8=hfac485b_1 libmicrohttpd=1.0.10=hc2fc477_0 libsodium=1.0.22=hebe6cf0_3
    libsqlite=3.54.1=h0737f62_100 libstdcxx=16.2.0=h934c35e_7 libtasn1=4.21.0=hb03c661_1
    libunistring=0.9.10=h7f98852_0 libzlib=1.3.2=h25fd6f3_3 nettle=3.10.1=h5ef0d04_1
    openssl=3.6.5=h781a0a9_0 p11-kit=0.26.5=h8d769aa_2 protobuf-c=1.5.2=h7a07914_2
    yajl=2.1.0=hb03c661_1 zeromq=4.3.5=h901266b_12 zlib=1.3.2=h25fd6f3_3 zstd=1.5.7=hb78ec9c_7
    _openmp_mutex=4.5=20_gnu
)

fail() {
    printf 'release.sh: %s\n' "$*" >&2
    exit 1
}

# The toolchain

fetch_packages() {
    local create=(micromamba create --quiet --yes --no-rc --no-deps --channel conda-forge
        --root-prefix "$folder/downloads")
    "${create[@]}" --prefix "$tools" "${tool_packages[@]}"
    # Libraries have paths built in, as of their settings. On a node, only root must own those.
    "${create[@]}" --prefix "$prefix" --relocate-prefix /usr "${library_packages[@]}"
    # This compiler would give every program an RPATH to itself.
    sed -i --follow-symlinks -E 's/-rpath [^ }]+//g' "$tools"/lib/gcc/*/*/specs
}

# conda-forge has no libcsv or uthash, and its ncurses cannot read a system's terminfo folders.
fetch_sources() {
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    mkdir -p lists/partial
    # shellcheck disable=SC2016 # apt fills these in
    apt-get indextargets --format '$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
        sed -nE 's/^(Debian|Ubuntu) //p' | sort -u >sources.list
    [[ -s sources.list ]] || fail "apt knows no archive of Debian or Ubuntu; run apt-get update"
    "${apt[@]}" update
    "${apt[@]}" source libcsv ncurses
    apt-get -qq -o "APT::Sandbox::User=$(id -un)" download uthash-dev
}

build_sources() (
    mkdir "$build/sources"
    cd "$build/sources"
    fetch_sources
    dpkg-deb --extract uthash-dev_*.deb "$build/sysroot"
    cp libcsv-*/csv.h "$prefix/include"
    # shellcheck disable=SC2086 # several flags
    "$CC" $CFLAGS -O2 -shared -fPIC -Wl,-soname,libcsv.so.3 libcsv-*/libcsv.c \
        -o "$prefix/lib/libcsv.so.3"
    ln -s libcsv.so.3 "$prefix/lib/libcsv.so"
    cat libcsv-*/debian/copyright libcsv-*/COPYING.LESSER >"$build/licences/libcsv.so.3"

    cd ncurses-*/
    CFLAGS="$CFLAGS -O2" ./configure --quiet --prefix=/usr --libdir=/usr/lib --enable-widec \
        --with-shared --without-{normal,debug,ada,cxx,cxx-binding,progs,tests,manpages,gpm} \
        --with-xterm-kbs=DEL --disable-db-install \
        --enable-pc-files --with-pkg-config-libdir=/usr/lib/pkgconfig \
        --with-terminfo-dirs=/etc/terminfo:/lib/terminfo:/usr/share/terminfo --enable-overwrite
    make --silent -j "$jobs" -C include install DESTDIR="$build/sysroot"
    make --silent -j "$jobs" -C ncurses libs
    make --silent -C ncurses install DESTDIR="$build/sysroot"
    make --silent -C misc install.libs DESTDIR="$build/sysroot"
    cp COPYING "$build/licences/libncursesw.so.6"
)

# Prints the licence of the conda package that is unpacked in $1. Some carry none of their own.
print_licence() {
    local gpl=/usr/share/common-licenses/GPL-3
    printf '%s, as built by conda-forge\n\n' "${1##*/}"
    case ${1##*/} in
    libgcc-* | libgomp-* | _openmp_mutex-* | libstdcxx-*) # the third names libgomp.so.1
        cat "$prefix/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION" "$gpl"
        ;;
    gmp-*) cat "$1"/info/licenses/* "$gpl" ;; # its LGPL is an addition to that
    libsqlite-*) sed '/^\*\*\*/q' "$prefix/include/sqlite3.h" ;;
    *) find "$1/info/licenses" -type f -print0 | sort -z | xargs -0 cat ;;
    esac
}

# Leaves each library's licence under the library's name, for bundle.cmake.
gather_licences() {
    local package library
    mkdir "$build/licences"
    sed -nE 's/^ *"extracted_package_dir": "(.*)",$/\1/p' "$prefix"/conda-meta/*.json |
        while read -r package; do
            for library in "$package"/lib/*.so*; do
                [[ ! -L $library && ! -e $library ]] ||
                    print_licence "$package" >"$build/licences/${library##*/}"
            done
        done
}

make_toolchain() {
    rm -rf "$build"
    fetch_packages
    gather_licences
    build_sources
    touch "$build/ready"
}

# The tarball

# Only the files that differ from the last build's are written, whichever checkout that was of.
check_out() {
    [[ -z $(git status --porcelain) ]] || echo "release.sh: leaving out what is not committed" >&2
    mkdir -p "$build/source"
    GIT_INDEX_FILE=$build/index git --work-tree="$build/source" read-tree --reset -u HEAD
}

compile() {
    # shellcheck disable=SC2016 # $ORIGIN is the loader's
    PKG_CONFIG_SYSROOT_DIR=$build/sysroot \
        PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig \
        CFLAGS="$CFLAGS -isystem $prefix/include" CUDAHOSTCXX=${CC%gcc}g++ \
        LDFLAGS="-Wl,--as-needed,--allow-shlib-undefined,-z,relro" \
        cmake -S "$build/source" -B "$build" --log-level=NOTICE \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CUDA}_FLAGS_RELEASE='-O2 -DNDEBUG' \
        -DCMAKE_PREFIX_PATH="$prefix" -DPROTOC_C="$tools/bin/protoc" \
        -DCMAKE_BUILD_RPATH='$ORIGIN/../sysroot/usr/lib;$ORIGIN/../tools/lib' \
        -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=OFF \
        -DMPI_SKIP_COMPILER_WRAPPER=ON -DMPI_C_HEADER_DIR="$tools/include" \
        -DMPI_C_LIB_NAMES=mpi -DMPI_mpi_LIBRARY="$tools/lib/libmpi.so"
    cmake --build "$build" --parallel "$jobs"
}

stage() {
    rm -rf "$1"
    cmake --install "$build" --prefix "$1" --strip >/dev/null
    cmake --install "$build" --prefix "$1" --component bundle >/dev/null
    "${CC%gcc}strip" --strip-unneeded "$1"/lib/gpuprof/bundled/*
}

main() {
    local name
    folder=$(realpath -m -- "${1:-$(dirname "$0")/../build/release}")
    [[ $(uname -m) == x86_64 ]] || fail "the toolchain is for x86-64"
    [[ $folder =~ ^[[:alnum:]/._+-]+$ ]] || fail "the compilers need a plainer path than $folder"
    type -P micromamba >/dev/null || fail "micromamba is not on the PATH"
    cd "$(dirname "$0")/.."

    # A change to the toolchain's recipe starts a new build.
    build=$folder/$({
        declare -p tool_packages library_packages
        declare -f fetch_packages fetch_sources build_sources print_licence gather_licences
    } | sha256sum | head -c 8)
    tools=$build/tools prefix=$build/sysroot/usr jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
    unset CPATH C_INCLUDE_PATH CPPFLAGS CUDAFLAGS LDFLAGS LD_RUN_PATH LIBRARY_PATH PKG_CONFIG_PATH
    export LC_ALL=C PATH=$tools/bin:$PATH CC=$tools/bin/x86_64-conda-linux-gnu-gcc
    export CFLAGS="-ffile-prefix-map=$build=. -fstack-protector-strong"
    umask 022

    [[ -e $build/ready ]] || make_toolchain >&2
    check_out
    compile >&2
    name=$("$build/bin/gpuprof" --version | tr ' ' -)-linux-x86_64
    rm -f "$folder/$name.tar.gz"
    stage "$build/$name"
    cmake/check-release.sh "$build/$name" "$glibc"
    tar -C "$build" --create --sort=name --mtime="@$(git log -1 --format=%ct)" --numeric-owner \
        --owner=0 --group=0 --mode=u+w,go-w,a-s "$name" | gzip --no-name >"$folder/$name.tar.gz"
    echo "$folder/$name.tar.gz"
}

main "$@"
