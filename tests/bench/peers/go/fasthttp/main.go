// A fasthttp server. Usage: fasthttp PORT
package main

import (
	"log"
	"os"

	"github.com/valyala/fasthttp"
)

func plaintext(exchange *fasthttp.RequestCtx) {
	exchange.SetContentType("text/plain")
	exchange.WriteString("Hello, World!")
}

func main() {
	log.Fatal(fasthttp.ListenAndServe("127.0.0.1:"+os.Args[1], plaintext))
}
