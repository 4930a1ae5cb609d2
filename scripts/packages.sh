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

# unpack_arm64 FOLDER PACKAGE...: unpacks arm64 packages there, leaving the system's own package state alone.
unpack_arm64() {
  local root=$PWD/$1 package
  shift
  [[ -f $root/packages && $(<"$root/packages") == "$*" ]] && return
  mkdir -p "$root/apt/lists/partial"
  local apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oAPT::Sandbox::User="$(id -un)"
    -oDir::State::Lists="$root/apt/lists" -oDir::State::Status=/dev/null -oDir::Cache="$root/apt")
  "${apt[@]}" update
  for package; do (cd "$root/apt" && "${apt[@]}" download "^$package\$"); done
  for package in "$root"/apt/*.deb; do dpkg --extract "$package" "$root"; done
  rm -r "$root/apt"
  echo "$*" >"$root/packages"
}

# llvm_tool NAME: the version that the project is checked with, or else the system's.
llvm_tool() {
  command -v "$1-19" || echo "$1"
}
