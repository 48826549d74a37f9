package fs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/spf13/afero"
)

// An entry is "name=content", "name/" or "name->target".
func tarOf(entries ...string) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range entries {
		name, content, _ := strings.Cut(e, "=")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		if link, target, ok := strings.Cut(name, "->"); ok {
			header = &tar.Header{Name: link, Linkname: target, Typeflag: tar.TypeSymlink}
		}
		must(0, w.WriteHeader(header))
		must(io.WriteString(w, content))
	}
	must(0, w.Close())
	return b.Bytes()
}

func zipOf(entries ...string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, e := range entries {
		name, content, _ := strings.Cut(e, "=")
		must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: name})), content))
	}
	must(0, w.Close())
	return b.Bytes()
}

var formats = map[string]func(...string) []byte{
	"tar":     tarOf,
	"zip":     zipOf,
	"tar.zst": func(entries ...string) []byte { return must(zstd.NewWriter(nil)).EncodeAll(tarOf(entries...), nil) },
	"tar.gz": func(entries ...string) []byte {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		must(w.Write(tarOf(entries...)))
		must(0, w.Close())
		return b.Bytes()
	},
}

func archiveOf(t *testing.T, data []byte) (afero.Fs, error) {
	file := filepath.Join(t.TempDir(), "archive")
	must(0, os.WriteFile(file, data, 0o666))
	a, err := Archive(file)
	if err == nil {
		t.Cleanup(func() { must(0, a.(io.Closer).Close()) })
	}
	return a, err
}

func TestArchivesAsPeopleMakeThem(t *testing.T) {
	const want = "./ job/ job/manifest.json=m job/metrics/ job/metrics/a.csv=rows "
	for format, pack := range formats {
		for _, entries := range [][]string{
			{"job/manifest.json=m", "job/metrics/a.csv=rows"},
			{"./", "./job/", "./job/manifest.json=m", "./job/metrics/", "./job/metrics/a.csv=rows"},
			{"home/results/job/manifest.json=m", "home/results/job/metrics/a.csv=old", "home/results/job/metrics/a.csv=rows"},
			{"._results=x", "results/.DS_Store=x", "results/job/._manifest.json=x", "results/job/manifest.json=m", "results/job/metrics/a.csv=rows", "__MACOSX/results/._job=x"},
		} {
			a := must(archiveOf(t, pack(entries...)))
			for range 2 {
				if got := dump(a); got != want {
					t.Errorf("%s of %q: got %q", format, entries, got)
				}
			}
			if err := a.Remove("job"); err == nil {
				t.Errorf("a %s can be changed", format)
			}
		}
	}
	if got := dump(must(archiveOf(t, zipOf(`r\job\manifest.json=m`, `r\job\metrics\a.csv=rows`)))); got != want {
		t.Errorf("with backslashes: got %q", got)
	}
}

func wantRefusal(t *testing.T, data []byte, text string) {
	t.Helper()
	a, err := archiveOf(t, data)
	if err == nil {
		_, err = afero.ReadFile(a, "a")
	}
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestBadArchives(t *testing.T) {
	for _, pack := range formats {
		whole := pack("a="+strings.Repeat("x", 700), "b=y")
		for cut := 0; cut < len(whole)-512 || cut < len(whole) && len(whole)%512 != 0; cut += 1 + 31*(len(whole)/2000) {
			wantRefusal(t, whole[:cut], "archive")
		}
		wantRefusal(t, pack("a=", "../b="), "leads outside")
		wantRefusal(t, pack("a=", "a/b="), "a/b")
	}
	wantRefusal(t, tarOf("a->/etc/passwd", "b="), "symbolic link")
	wantRefusal(t, bytes.Replace(zipOf("a=content", "b="), []byte("content"), []byte("changed"), 1), "checksum")
	astray := zipOf("a=content", "b=")
	astray[bytes.Index(astray, []byte("PK\x01\x02"))+44] = 1 // The entry starts 64 KiB in, past the end.
	wantRefusal(t, astray, "corrupt")
	wantRefusal(t, []byte("step,value\n0,1\n"), "not a zip, tar")

	var b bytes.Buffer
	w := zip.NewWriter(&b)
	must(w.CreateRaw(&zip.FileHeader{Name: "a", UncompressedSize64: 1 << 40}))
	must(0, w.Close())
	wantRefusal(t, b.Bytes(), "expands")
	wantRefusal(t, bytes.Repeat(must(zstd.NewWriter(nil)).EncodeAll(make([]byte, 16<<20), nil), 100), "expands")
}

func FuzzArchive(f *testing.F) {
	for _, pack := range formats {
		f.Add(pack("a/b=c", "d/"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := archiveOf(t, data); err == nil {
			_ = afero.Walk(a, ".", func(name string, info fs.FileInfo, err error) error {
				if err != nil || info.IsDir() || info.Size() > 1<<20 {
					return nil
				}
				if content, err := afero.ReadFile(a, name); err == nil && int64(len(content)) != info.Size() {
					t.Errorf("%q has %d of its %d bytes", name, len(content), info.Size())
				}
				return nil
			})
		}
	})
}
