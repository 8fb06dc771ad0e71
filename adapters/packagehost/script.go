package packagehost

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// ownProgram finds a file of a package that is to be run, and names the usual causes why one cannot be.
func ownProgram(dir, name string) (string, error) {
	file, err := exec.LookPath(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("%s may not be run; give it the permission with 'chmod +x %[1]s'", name)
	case err != nil:
		return "", fmt.Errorf("the package has no %s that can be run", name)
	case namesItsInterpreterWithCR(file):
		return "", fmt.Errorf("%s has Windows line ends, so the system cannot find the program in its first line; save it with LF", name)
	default:
		return file, nil
	}
}

func namesItsInterpreterWithCR(script string) bool {
	file, err := os.Open(script)
	if err != nil {
		return false // A program need not be readable.
	}
	defer file.Close()                                //nolint:errcheck // Nothing waits in it to be written.
	first, _ := bufio.NewReader(file).ReadSlice('\n') // A longer line than its buffer is no script's.
	return bytes.HasPrefix(first, []byte("#!")) && bytes.HasSuffix(first, []byte("\r\n"))
}
