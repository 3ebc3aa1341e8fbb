package maintenance

// CountScannedManifests runs a scan for expendable content, and returns the number of manifests that it read.
func (s *Scheduler) CountScannedManifests() (count int, err error) {
	_, err = s.scanner.findGroups(0, s.Writer.ListOpen(), func() error {
		count++
		return nil
	})
	return count, err
}
