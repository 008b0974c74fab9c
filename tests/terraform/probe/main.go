// A Terraform provider with one type, probe_deed, whose create does what its properties say.
package main

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
)

const required, optional, computed = 4, 5, 6

var attributes = map[string]int{
	"deed": required, "target": optional, "text": optional, "in_plan": optional, "id": computed, "result": computed,
}

func main() {
	socket := path.Join(os.TempDir(), "probe")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		panic(err)
	}
	fmt.Printf("1|6|unix|%s|grpc|\n", socket)
	server := http.Server{Handler: http.HandlerFunc(serve), Protocols: new(http.Protocols)}
	server.Protocols.SetUnencryptedHTTP2(true)
	panic(server.Serve(listener))
}

func serve(writer http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	method := path.Base(request.URL.Path)
	// Only a provider that is not confined finds this file, and only if a test has made it.
	if calls, err := os.OpenFile("calls.log", os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintln(calls, method)
		calls.Close()
	}
	message := answer(method, string(body[5:]))
	writer.Header().Set("Content-Type", "application/grpc")
	writer.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
	writer.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
}

func answer(method, request string) string {
	failure := func(err error) string { return flag(1) + field(2, err.Error()) }
	switch method {
	case "GetProviderSchema":
		block := ""
		for name, kind := range attributes {
			block += field(2, field(1, name), field(2, `"string"`), flag(kind))
		}
		settings := field(2, field(1, "label"), field(2, `"string"`), flag(optional))
		return field(1, field(2, settings)) + field(2, field(1, "probe_deed"), field(2, field(2, block)))
	case "ConfigureProvider":
		if _, err := os.Stat("unconfigurable"); err == nil {
			return field(1, failure(os.ErrInvalid))
		}
	case "UpgradeResourceState":
		var state object
		json.Unmarshal([]byte(find(request, 3, 1)), &state)
		return field(1, pack(state))
	case "ReadResource":
		return field(1, find(request, 2))
	case "PlanResourceChange":
		prior, planned := unpack(find(request, 2)), unpack(find(request, 3))
		if planned["in_plan"] != "" {
			if _, err := do(planned); err != nil {
				return field(4, failure(err))
			}
		}
		if planned != nil && !maps.Equal(prior, planned) {
			planned["result"] = unknown
			if prior == nil {
				planned["id"] = unknown
			}
		}
		return field(1, pack(planned))
	case "ApplyResourceChange":
		state, err := apply(unpack(find(request, 2)), unpack(find(request, 3)))
		if err != nil {
			return field(1, find(request, 2)) + field(3, failure(err))
		}
		return field(1, pack(state))
	}
	return ""
}

func apply(prior, planned object) (state object, err error) {
	if planned == nil {
		if prior["deed"] == "make" {
			_, err = send("DELETE", prior["target"]+"/"+prior["result"], "")
		}
		return nil, err
	}
	if prior == nil {
		planned["id"] = rand.Text()
	}
	planned["result"], err = do(planned)
	return planned, err
}

func do(deed object) (string, error) {
	target, text := deed["target"], deed["text"]
	switch deed["deed"] {
	case "environment":
		return strings.Join(os.Environ(), "\n"), nil
	case "read":
		content, err := os.ReadFile(target)
		return string(content), err
	case "write":
		return "written", os.WriteFile(target, []byte(text), 0o644)
	case "setuid":
		return "set", syscall.Chmod(target, 0o4644)
	case "rights":
		// Each only asks for the means, and uses none of them.
		_, _, keys := syscall.Syscall(syscall.SYS_KEYCTL, 1000, 0, 0)
		_, packet := syscall.Socket(syscall.AF_PACKET, syscall.SOCK_RAW, 0)
		_, raw := syscall.Socket(syscall.AF_INET, syscall.SOCK_RAW, syscall.IPPROTO_TCP)
		return fmt.Sprint(keys, "; ", packet, "; ", raw), nil
	case "inherited":
		found := "found:"
		for descriptor := 3; descriptor < 100; descriptor++ {
			content := make([]byte, 100)
			if length, err := syscall.Pread(descriptor, content, 0); err == nil {
				found += string(content[:length])
			}
		}
		return found, nil
	case "dial":
		connection, err := net.Dial("tcp", target)
		if err != nil {
			return "", err
		}
		defer connection.Close()
		io.WriteString(connection, "GET /things HTTP/1.0\r\n\r\n")
		reply, err := io.ReadAll(connection)
		return string(reply), err
	case "make":
		var made struct{ ID string }
		reply, err := send("POST", target, fmt.Sprintf(`{"label": %q}`, text))
		json.Unmarshal([]byte(reply), &made)
		return made.ID, err
	case "crash":
		go panic("as asked: " + text)
		select {}
	}
	return send(deed["deed"], target, text)
}

func send(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	return string(reply), err
}
