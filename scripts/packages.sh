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
    if [[ $package == linux-image-* ]]; then
      package=$(apt-cache "${apt[@]}" depends "$package" | awk '$1 == "Depends:" { print $2; exit }')
    fi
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
