// A fasthttp server with the routes that groups/http.py asks for. Usage: fasthttp PORT ROOT [CERT KEY]
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/valyala/fasthttp"
)

func fixed(kind, body string) fasthttp.RequestHandler {
	return func(exchange *fasthttp.RequestCtx) {
		exchange.SetContentType(kind)
		exchange.WriteString(body)
	}
}

func main() {
	plaintext := fixed("text/plain", "Hello, World!")
	json := fixed("application/json", `{"message":"Hello, World!"}`)
	files := fasthttp.FSHandler(os.Args[2], 0)
	// fasthttp has no router. One look-up in a map is the least that any could cost.
	resources := map[string]bool{}
	for i := 0; i < 100; i++ {
		resources[fmt.Sprintf("/api/v1/resource%d/", i)] = true
	}

	answer := func(exchange *fasthttp.RequestCtx) {
		switch path := exchange.Path(); string(path) {
		case "/plaintext":
			plaintext(exchange)
		case "/json":
			json(exchange)
		case "/echo":
			exchange.Response.SetBodyRaw(exchange.PostBody())
		default:
			if id := bytes.LastIndexByte(path, '/') + 1; resources[string(path[:id])] {
				exchange.Write(path[id:])
			} else {
				files(exchange)
			}
		}
	}
	address := "127.0.0.1:" + os.Args[1]
	if len(os.Args) > 3 {
		log.Fatal(fasthttp.ListenAndServeTLS(address, os.Args[3], os.Args[4], answer))
	}
	log.Fatal(fasthttp.ListenAndServe(address, answer))
}
