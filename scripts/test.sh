# ./dev test

all_builds=(gcc clang asan tsan aarch64)

# test_build NAME [TEST...]: leaves the results in build/NAME/meson-logs/testlog.json, unless the build fails.
test_build() {
  local folder=build/$1 filter=()
  # The consumer test makes a build of its own, so once is enough.
  [[ $1 == gcc ]] || filter=(--no-suite consumer)
  echo "== $1 =="
  rm -f "$folder/meson-logs/testlog.json"
  "configure_$1"
  shift
  (($#)) || ninja -C "$folder" -j "$jobs" --quiet
  meson test -C "$folder" --print-errorlogs "${filter[@]}" "$@"
}

dev_test() {
  local builds=() build
  while (($#)) && [[ $1 != -- ]]; do
    if [[ $1 == --all ]]; then
      builds+=("${all_builds[@]}")
    elif [[ " ${all_builds[*]} " == *" $1 "* ]]; then
      builds+=("$1")
    else
      echo "./dev test: there is no build \"$1\"; choose from ${all_builds[*]}, and put test names after --" >&2
      exit 2
    fi
    shift
  done
  ((${#builds[@]})) || builds=(gcc)

  need "${build_packages[@]}" "${library_packages[@]}" "${test_packages[@]}"
  # A build ends at its first failing step, and the next one still runs. `|| true` would switch off the former.
  set +e
  for build in "${builds[@]}"; do (set -e; test_build "$build" "${@:2}"); done
  set -e
  scripts/tally "${builds[@]/#/build/}"
}
