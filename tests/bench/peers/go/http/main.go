// A net/http server. Usage: http PORT
package main

import (
	"log"
	"net/http"
	"os"
)

var hello = []byte("Hello, World!")

func plaintext(out http.ResponseWriter, _ *http.Request) {
	out.Header().Set("Content-Type", "text/plain")
	out.Write(hello)
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(plaintext)))
}
