package backupfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// Reader reads a backup, and keeps one block of it in memory. Nothing that it gives can be trusted until Next has returned io.EOF.
type Reader struct {
	Header Header
	// Events counts those that were read.
	Events int64

	in           io.Reader
	sum          hash.Hash
	decompressor *zstd.Decoder
	frame        bytes.Buffer
	// unread is what is left of block.
	block, unread []byte
	lastNumber    uint64
	// checksum and mac are set once the end has been read.
	checksum, mac []byte
}

// NewReader reads the header.
func NewReader(in io.Reader) (_ *Reader, err error) {
	r := &Reader{sum: sha256.New()}
	r.in = io.TeeReader(in, r.sum)
	start, err := r.read(len(magic))
	if !strings.HasPrefix(magic, string(start)) {
		return nil, ErrNotABackup
	}
	if err != nil {
		return nil, err
	}
	// With a concurrency of 1 it starts no goroutine, and needs no closing.
	r.decompressor, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
	if err != nil {
		return nil, err
	}
	if err := r.readBlock(); err != nil {
		return nil, err
	}
	if codec.DecodeStored(r.unread, &r.Header) != nil || r.Header.Format < 1 {
		return nil, fmt.Errorf("%w: its header cannot be read", ErrAltered)
	}
	if r.Header.Format > format {
		return nil, fmt.Errorf("it has format %d, and this release of Parley knows formats up to %d; upgrade Parley", r.Header.Format, format)
	}
	r.unread = nil
	return r, nil
}

// Next returns the next event, whose bytes are good until the next call. It returns io.EOF only at the end of a backup that is whole.
func (r *Reader) Next() (event.Record, error) {
	for len(r.unread) == 0 {
		if r.checksum != nil {
			return event.Record{}, io.EOF
		}
		if err := r.readBlock(); err != nil {
			return event.Record{}, err
		}
	}
	var fields [4]uint64
	for i := range fields {
		value, size := binary.Uvarint(r.unread)
		if size <= 0 {
			return event.Record{}, r.errEvent()
		}
		fields[i], r.unread = value, r.unread[size:]
	}
	number, revision, streamBytes, eventBytes := fields[0], fields[1], fields[2], fields[3]
	left := uint64(len(r.unread))
	if number <= r.lastNumber || revision >= math.MaxInt64 || streamBytes > left || eventBytes > left-streamBytes {
		return event.Record{}, r.errEvent()
	}
	record := event.Record{
		Ref:      event.Ref{Stream: event.Stream(r.unread[:streamBytes]), Revision: int64(revision)},
		Position: event.Position{Commit: number, Prepare: number},
		Bytes:    r.unread[streamBytes:][:eventBytes],
	}
	r.unread = r.unread[streamBytes+eventBytes:]
	r.lastNumber = number
	r.Events++
	return record, nil
}

// CheckRest reads to the end, and refuses a backup that is not whole.
func (r *Reader) CheckRest() error {
	for {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// CheckSigned refuses a backup that has not been read to its end, or that the key did not sign.
func (r *Reader) CheckSigned(key access.MasterKey) error {
	signer, found := key.Only(r.Header.Fingerprint)
	if !found {
		signer = key
	}
	return checkMAC(signer, r.checksum, r.mac)
}

// Checksum is empty until the end has been read.
func (r *Reader) Checksum() string { return hex.EncodeToString(r.checksum) }

func (r *Reader) errEvent() error {
	return fmt.Errorf("%w: event %d cannot be read", ErrAltered, r.Events+1)
}

// readBlock reads the next block, or else the end.
func (r *Reader) readBlock() error {
	prefix, err := r.read(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size == 0 {
		return r.readEnd()
	}
	if size > maxBlockBytes {
		return fmt.Errorf("%w: a block claims to have %d bytes", ErrAltered, size)
	}
	frame, err := r.read(int(size))
	if err != nil {
		return err
	}
	r.block, err = r.decompressor.DecodeAll(frame, r.block[:0])
	if err != nil {
		// The cause is not wrapped, since it could pass for the end of the file.
		return fmt.Errorf("%w: the block after %d events cannot be read: %s", ErrAltered, r.Events, err.Error())
	}
	r.unread = r.block
	return nil
}

func (r *Reader) readEnd() error {
	checksum := r.sum.Sum(nil)
	end, err := r.read(len(checksum) + macBytes)
	if err != nil {
		return err
	}
	mac, matches := bytes.CutPrefix(bytes.Clone(end), checksum)
	if !matches {
		return fmt.Errorf("%w: it does not match its checksum", ErrAltered)
	}
	switch _, err := io.ReadFull(r.in, make([]byte, 1)); {
	case err == nil:
		return fmt.Errorf("%w: it goes on after its end", ErrAltered)
	case !errors.Is(err, io.EOF):
		return err
	}
	r.checksum, r.mac = checksum, mac
	return nil
}

// read returns the next bytes, or with an error as many as there are. They are good until the next call.
func (r *Reader) read(size int) ([]byte, error) {
	r.frame.Reset()
	_, err := io.CopyN(&r.frame, r.in, int64(size))
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w, after %d events", ErrCut, r.Events)
	}
	return r.frame.Bytes(), err
}
