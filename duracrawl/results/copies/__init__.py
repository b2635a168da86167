"""Copies of a site, made from its stored responses: a WARC file to replay, a WACZ file, a mirror and plain files."""
