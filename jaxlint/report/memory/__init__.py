"""One module for each way of showing what `jaxlint memory` measured."""
