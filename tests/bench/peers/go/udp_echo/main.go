// A UDP echo server, on the calls that allocate nothing. Usage: udp_echo PORT
package main

import (
	"log"
	"net"
	"net/netip"
	"os"
)

func main() {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:"+os.Args[1])))
	if err != nil {
		log.Fatal(err)
	}
	buffer := make([]byte, 2048)
	for {
		size, from, err := socket.ReadFromUDPAddrPort(buffer)
		if err == nil {
			_, err = socket.WriteToUDPAddrPort(buffer[:size], from)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
