# ./dev demo

# start_server PROGRAM: runs it on a free port until the script ends, and sets `address` from its first line.
start_server() {
  local output line
  exec {output}< <(exec "$1" --listen 127.0.0.1:0)
  servers+=("$!")
  trap 'kill "${servers[@]}"' EXIT
  read -r line <&"$output"
  echo "$line"
  address=${line##* }
}

dev_demo() {
  need "${build_packages[@]}" "${library_packages[@]}" curl wrk
  configure demo -Dtests=disabled
  local programs=build/demo/examples address
  ninja -C build/demo -j "$jobs" examples/ramie-echo examples/ramie-load examples/ramie-http

  start_server $programs/ramie-echo
  $programs/ramie-load --to "$address" --connections 1 --seconds 1
  $programs/ramie-load --to "$address" --connections 500 --seconds 2

  echo
  start_server $programs/ramie-http
  curl --silent --show-error --include --noproxy '*' --write-out '\n\n' "http://$address/json"
  wrk --threads 1 --connections 256 --duration 2s "http://$address/plaintext"
}
