package platform

import "testing"

func TestLinkTargetsSurviveEncoding(t *testing.T) {
	for target, isDir := range map[string]bool{
		`file`: false, `..\é\file`: false, `C:\abs\file`: false, `\\server\share\file`: false,
		`dir\`: true, `C:\`: true, `C:\abs\dir\`: true, `\??\C:\junction`: true,
	} {
		if actual, err := decodeLink(encodeLink(target), isDir); actual != target || err != nil {
			t.Errorf("round trip of %q returned %q, %v", target, actual, err)
		}
	}
}
