//! Puts wide multiplication in place of each call for it.
//!
//! WebAssembly has no 128-bit product, so rustc calls `__multi3` for every checked `*` of 64-bit numbers. That is linked
//! after link-time optimisation, and the call costs more than most functions' own work.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{CodeSection, ComponentSectionId, Encode, Function, InstructionSink, MemArg, SectionId, ValType};
use wasmparser::{BinaryReader, FunctionBody, KnownCustom, Name, Operator, Parser, Payload, ValidPayload, Validator};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HEADER_BYTES: usize = 8;

/// The same module or component, without such calls.
pub fn inlined(binary: &[u8]) -> Result<Vec<u8>> {
    let mut reader = BinaryReader::new(binary, 0);
    let mut changed = reader.read_bytes(HEADER_BYTES)?.to_vec();
    let routine = if Parser::is_core_wasm(binary) { routine_in(binary)? } else { None };
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        let content = reader.read_bytes(length as usize)?;
        changed.push(id);
        if Parser::is_component(binary) && id == ComponentSectionId::CoreModule as u8 {
            inlined(content)?.encode(&mut changed);
        } else if let Some(routine) = routine.filter(|_| id == SectionId::Code as u8) {
            code_without(routine, binary)?.encode(&mut changed);
        } else {
            content.encode(&mut changed);
        }
    }
    Validator::new().validate_all(&changed)?;
    Ok(changed)
}

/// The number of a module's `__multi3`.
fn routine_in(module: &[u8]) -> Result<Option<u32>> {
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::CustomSection(section) = payload?
            && let KnownCustom::Name(kinds) = section.as_known()
        {
            let functions =
                kinds.flatten().filter_map(|it| if let Name::Function(own) = it { Some(own) } else { None });
            return Ok(functions.flatten().flatten().find(|it| it.name == "__multi3").map(|it| it.index));
        }
    }
    Ok(None)
}

fn code_without(routine: u32, module: &[u8]) -> Result<CodeSection> {
    let (mut validator, mut code) = (Validator::new(), CodeSection::new());
    for payload in Parser::new(0).parse_all(module) {
        if let ValidPayload::Func(function, body) = validator.payload(&payload?)? {
            let mut function = function.into_validator(Default::default());
            function.read_locals(&mut body.get_binary_reader())?;
            code.function(&function_without(routine, &body, function.len_locals(), module)?);
        }
    }
    Ok(code)
}

fn function_without(routine: u32, body: &FunctionBody<'_>, locals: u32, module: &[u8]) -> Result<Function> {
    let mut declared = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, ty) = group?;
        declared.push((count, RoundtripReencoder.val_type(ty)?));
    }
    declared.extend([(1, ValType::I32), (6, ValType::I64)]);
    let mut function = Function::new(declared);
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        match operators.read_with_offset()? {
            (Operator::Call { function_index }, _) if function_index == routine => {
                multiply(&mut function.instructions(), locals);
            }
            (_, start) => _ = function.raw(module[start..operators.original_position()].iter().copied()),
        }
    }
    Ok(function)
}

/// Takes an address and the halves of two factors off the stack, and stores the product's low 128 bits there.
fn multiply(code: &mut InstructionSink<'_>, first_local: u32) {
    const LOW: i64 = u32::MAX as i64;
    let [address, a, a_high, b, b_high, middle, other_middle] = std::array::from_fn(|at| first_local + at as u32);
    let at = |offset| MemArg { offset, align: 3, memory_index: 0 };
    let low = |code: &mut InstructionSink<'_>, local| _ = code.local_get(local).i64_const(LOW).i64_and();
    let high = |code: &mut InstructionSink<'_>, local| _ = code.local_get(local).i64_const(32).i64_shr_u();
    code.local_set(b_high).local_set(b).local_set(a_high).local_set(a).local_tee(address);
    code.local_get(a).local_get(b).i64_mul().i64_store(at(0));

    // Long multiplication of `a` and `b`, in digits of 32 bits.
    low(code, a);
    low(code, b);
    high(code.i64_mul().i64_const(32).i64_shr_u(), a);
    low(code, b);
    low(code.i64_mul().i64_add().local_set(middle), a);
    high(code, b);
    low(code.i64_mul(), middle);
    high(code.i64_add().local_set(other_middle).local_get(address), a);
    high(code, b);
    high(code.i64_mul(), middle);
    high(code.i64_add(), other_middle);
    code.i64_add().local_get(a).local_get(b_high).i64_mul().i64_add();
    code.local_get(a_high).local_get(b).i64_mul().i64_add().i64_store(at(8));
}
