# Installing what a command lacks.

is_installed() {
  local alternatives
  IFS='|' read -ra alternatives <<<"$1"
  [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' "${alternatives[@]}" 2>/dev/null) == *ii* ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need PACKAGE...: installs those that are missing. Without apt it names them, and the build says what it cannot find.
need() {
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    return
  fi
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --no-install-recommends --no-remove "${missing[@]}"
}

# Not under build/, because a server that refuses to run as root has to be able to read its files.
unpacked_servers=/var/cache/ramie

# need_servers PACKAGE...: puts their programs in PATH. To install a server's package is to start it, now and at every boot,
# so one that the system lacks is only unpacked.
need_servers() {
  local package folder
  for package; do
    folder=$unpacked_servers/${package%%|*}
    if ! command -v apt-get >/dev/null; then
      need "$package"
    elif [[ ! -d $folder ]] && ! is_installed "$package"; then
      unpack_server "$package" "$folder"
    fi
    for folder in "$folder"/usr/{bin,sbin,lib/postgresql/*/bin}; do
      [[ ! -d $folder ]] || PATH+=:$folder
    done
  done
}

# unpack_server PACKAGE FOLDER: also installs the libraries that it needs.
unpack_server() {
  local package alternatives libraries download
  echo "Unpacking $1 into $2" >&2
  as_root apt-get update -qq
  IFS='|' read -ra alternatives <<<"$1"
  for package in "${alternatives[@]}"; do
    [[ $(apt-cache show "$package" 2>/dev/null) ]] && break
  done
  [[ $package != postgresql ]] || package=$(first_dependency "$package")
  download=$(mktemp --directory)
  (cd "$download" && apt-get -qq -oAPT::Sandbox::User="$(id -un)" download "$package")
  mapfile -t libraries < <(dpkg-deb --field "$download"/*.deb Depends | grep -oP '(^|, )\K(lib(?!js-)|zlib)[^ ,]+')
  need "${libraries[@]}"
  as_root install --directory --mode=755 "$unpacked_servers"
  as_root dpkg-deb --extract "$download"/*.deb "$2.partial"
  as_root mv "$2.partial" "$2"
  rm -r "$download"
}

# first_dependency METAPACKAGE [APT_OPTION...]
first_dependency() {
  apt-cache "${@:2}" depends "$1" | awk '$1 == "Depends:" && !found++ { print $2 }'
}

# unpack ARCHITECTURE PACKAGE...: unpacks packages into build/ARCHITECTURE-root, leaving the system's own package state alone.
# Of a kernel's metapackage it takes the kernel, without the modules.
unpack() {
  local architecture=$1 root=$PWD/build/$1-root package
  shift
  [[ -f $root/packages && $(<"$root/packages") == "$*" ]] && return
  rm -rf "$root"
  mkdir -p "$root/apt/lists/partial"
  local apt=(-oAPT::Architecture="$architecture" -oAPT::Architectures="$architecture" -oAPT::Sandbox::User="$(id -un)"
    -oDir::State::Lists="$root/apt/lists" -oDir::State::Status=/dev/null -oDir::Cache="$root/apt")
  apt-get -qq "${apt[@]}" update
  for package; do
    [[ $package != linux-image-* ]] || package=$(first_dependency "$package" "${apt[@]}")
    (cd "$root/apt" && apt-get -qq "${apt[@]}" download "^$package\$")
  done
  for package in "$root"/apt/*.deb; do dpkg --extract "$package" "$root"; done
  rm -rf "$root/apt" "$root"/{,usr/}lib/modules
  echo "$*" >"$root/packages"
}

# llvm_tool NAME: the version that the project is checked with, or else the system's.
llvm_tool() {
  command -v "$1-19" || echo "$1"
}
