/** Defines the `rapi-doc` element of `docs.html`. The library is bundled, so the page asks no other host for anything. */
import "rapidoc";
import "./docs.css";
