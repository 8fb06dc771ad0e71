package backupfile

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// Writer writes a backup, and keeps one block of it in memory. It implements backups.File.
type Writer struct {
	out        io.Writer
	sum        hash.Hash
	key        access.MasterKey
	compressor *zstd.Encoder
	// block has the events that are not written yet, and frame is room to compress them in.
	block, frame []byte
	events       int64
}

// NewWriter writes nothing until Begin.
func NewWriter(out io.Writer) *Writer {
	sum := sha256.New()
	return &Writer{out: io.MultiWriter(out, sum), sum: sum}
}

// Begin writes the header.
func (w *Writer) Begin(mesh, id string, takenAt time.Time, key access.MasterKey) (err error) {
	w.key = key
	w.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	w.block, err = codec.Encode(Header{Format: format, Mesh: mesh, ID: id, TakenAt: takenAt, Fingerprint: key.Fingerprint()})
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w.out, magic); err != nil {
		return err
	}
	return w.flush()
}

// Add writes the next event.
func (w *Writer) Add(record event.Record) error {
	for _, number := range []uint64{record.Position.Commit, uint64(record.Revision), uint64(len(record.Stream)), uint64(len(record.Bytes))} {
		w.block = binary.AppendUvarint(w.block, number)
	}
	w.block = append(w.block, record.Stream...)
	w.block = append(w.block, record.Bytes...)
	w.events++
	if len(w.block) < blockBytes {
		return nil
	}
	return w.flush()
}

// End writes what shows that the backup is whole.
func (w *Writer) End() (events int64, checksum string, _ error) {
	if err := w.flush(); err != nil {
		return 0, "", err
	}
	if err := w.writeFrame(nil); err != nil {
		return 0, "", err
	}
	sum := w.sum.Sum(nil)
	_, err := w.out.Write(append(sum, macOf(w.key, sum)...))
	return w.events, hex.EncodeToString(sum), err
}

func (w *Writer) flush() error {
	if len(w.block) == 0 {
		return nil
	}
	w.frame = w.compressor.EncodeAll(w.block, w.frame[:0])
	if size := max(len(w.block), len(w.frame)); size > maxBlockBytes {
		return fmt.Errorf("a block of the backup would have %d bytes, and could not be read again", size)
	}
	w.block = w.block[:0]
	return w.writeFrame(w.frame)
}

func (w *Writer) writeFrame(frame []byte) error {
	if err := binary.Write(w.out, binary.BigEndian, uint32(len(frame))); err != nil {
		return err
	}
	_, err := w.out.Write(frame)
	return err
}
