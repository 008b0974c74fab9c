//! An environment file, given twice so that it is merged with itself.
#![no_main]

const TEMPLATE: &str = "
heat_template_version: wallaby
parameters:
  colour: {type: string, default: red}
  size: {type: number, default: 1, constraints: [{modulo: {step: 2, offset: 1}}]}
  labels: {type: json, default: {}}
  zones: {type: comma_delimited_list, default: ''}
  quiet: {type: boolean, default: no}
resources:
  special: {type: Shop::Sign}
  usual: {type: OS::Heat::Value}
";

libfuzzer_sys::fuzz_target!(|text: &str| sinter_fuzz::expand(TEMPLATE, &[text, text]));
