//! How much memory a table takes. The figures are kept up as it changes, so asking costs next to nothing.

/// Bytes of memory.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Those that hold state.
    pub held: usize,
    /// Those of unused slots, which only the same table can use again.
    pub spare: usize,
}

impl Usage {
    pub fn total(self) -> usize {
        self.held + self.spare
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { held: self.held + other.held, spare: self.spare + other.spare }
    }
}

/// The bytes of something that has a slot for each number, whether or not it knows which are in use.
#[derive(Clone, Copy, Default)]
pub struct Bytes {
    /// Those of the slots themselves.
    pub slots: usize,
    /// Those that slots point to, and give back when cleared.
    pub heap: usize,
}

impl Bytes {
    pub fn of<T>(slots: &[T]) -> Self {
        Self { slots: size_of_val(slots), heap: 0 }
    }

    pub fn and_heap(self, bytes: usize) -> Self {
        Self { heap: self.heap + bytes, ..self }
    }

    /// If `count` of `capacity` slots are in use.
    pub fn usage(self, count: usize, capacity: usize) -> Usage {
        let held = (self.slots as u128 * count as u128 / capacity.max(1) as u128) as usize;
        Usage { held: held + self.heap, spare: self.slots - held }
    }
}

impl std::ops::Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { slots: self.slots + other.slots, heap: self.heap + other.heap }
    }
}

impl std::iter::Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, bytes| sum + bytes)
    }
}
