// An echo server with a goroutine for each connection. Usage: echo PORT BUFFER_BYTES
package main

import (
	"log"
	"net"
	"os"
	"strconv"
)

func echo(peer net.Conn, bufferSize int) {
	defer peer.Close()
	buffer := make([]byte, bufferSize)
	for {
		size, err := peer.Read(buffer)
		if err != nil {
			return
		}
		if _, err = peer.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func main() {
	bufferSize, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for {
		peer, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go echo(peer, bufferSize)
	}
}
